"""`learning fit`: learning rules, accounts of what changed and time courses, each as a hierarchical model."""
