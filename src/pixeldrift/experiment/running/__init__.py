"""What happens to a participant, from joining to the last trial. Nothing here knows HTTP but its status codes."""
