"""The server, and the page that it gives to a participant's browser."""
