"""The public functions. `pixeldrift` exports each one when it is first used."""
