"""What a simulation hands back."""
