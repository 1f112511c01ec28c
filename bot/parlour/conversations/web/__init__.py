"""What a turn takes from the web: linked pages, searches and generated images."""
