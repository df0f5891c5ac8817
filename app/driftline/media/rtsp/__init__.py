"""A reader of plain RTSP over TCP, for a stream that is only kept and never decoded.

FFmpeg makes six system calls for each RTP packet, so that a main stream costs it a good part of
what analysing a quiet camera does. This reads about once a second. What it cannot read is left
to FFmpeg, which also finds the words for what went wrong.
"""
