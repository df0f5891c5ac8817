"""A reader of plain RTSP over TCP.

FFmpeg makes six system calls for each RTP packet, and gives a picture only once the next has
begun. This reads whatever has come at once. What it cannot read is left to FFmpeg, which also
finds the words for what went wrong.
"""
