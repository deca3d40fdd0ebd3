"""What a researcher decides: the settings of study.toml, and the sentences of the page."""
