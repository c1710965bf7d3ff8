"""A file or folder for each command. Each imports its work only when it runs, so that `--help` stays quick."""
