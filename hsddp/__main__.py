from hsddp.cli import main

main()
