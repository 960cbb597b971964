"""What a request to GitHub says about its repository and its operation."""
