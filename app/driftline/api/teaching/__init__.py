"""Teaching from a picture, and the lessons that a site keeps."""
