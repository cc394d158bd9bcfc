"""Image references. A picture is (height, width, channels), in levels from 0 to 255."""
