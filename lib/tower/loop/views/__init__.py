"""What a person sees of a loop: its lines and live view while it runs, and its report afterwards."""
