"""Set-up, build and lint steps behind the scripts in tools/."""
