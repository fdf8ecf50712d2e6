"""The built-in plugins. kdrop finds them through entry points, like anyone else's."""
