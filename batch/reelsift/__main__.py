from reelsift.cli import main

main()
