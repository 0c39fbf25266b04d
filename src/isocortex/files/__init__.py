"""Tables, images, data sets and saved models: each read and written in one place."""
