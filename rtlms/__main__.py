"""`python -m rtlms` is the `rtlms` command."""

from rtlms.cli import main

if __name__ == "__main__":
    main()
