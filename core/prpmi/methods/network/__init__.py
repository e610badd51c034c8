"""One denoising network for all columns, and nearest neighbours on its features."""
