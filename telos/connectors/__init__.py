"""Model providers, command seats and the router that picks between them."""
