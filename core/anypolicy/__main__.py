from anypolicy.cli import main

main()
