from lymphofit.cli import main

main()
