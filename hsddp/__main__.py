from hsddp.runners.cli import main

main()
