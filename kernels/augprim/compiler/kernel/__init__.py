"""What a back end is given: a kernel on pixels, its stages, and the rectangles that a launch covers."""
