"""The pages of a fit and of a cohort."""
