"""What every layer needs: safe files, messages to the user, and the backend."""
