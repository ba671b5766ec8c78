"""The pages for people. Unlike the API's routes, their addresses are no promise."""
