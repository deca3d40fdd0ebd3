"""The commands for psychometrics and perceptual learning."""
