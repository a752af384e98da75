from scorewatch.cli.main import main

main()
