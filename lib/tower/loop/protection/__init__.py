"""`--protect`: putting the protected files back as the user left them."""
