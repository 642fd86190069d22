"""The analyst's console: pages that the server renders, and the work that feeds them."""
