from tillwatch.cli import main

main()
