from pixeldrift.cli import main

main()
