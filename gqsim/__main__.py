from gqsim.cli import main

main(prog_name="gqsim")
