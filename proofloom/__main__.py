from proofloom.cli.main import main

main(prog_name="proofloom")
