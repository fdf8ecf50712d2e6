from kdrop.cli import main

main(prog_name="kdrop")
