"""The stated limits on input. Each is set above what users really bring."""

MIB = 1024**2
GIB = 1024**3

# Bodies, as sent.
RECORD_BYTES = 64 * 1024
BATCH_BYTES = 640 * MIB  # a million full JSON records are about 500 MiB
ECG_BYTES = 256 * MIB  # an uncompressed 16-bit colour A4 scan at 600 dpi is 200 MiB
MRI_BYTES = 512 * MIB
FMRI_BYTES = 5 * GIB  # 1,200 uncompressed float32 frames at 2 mm are 4 GiB

# What a file may expand to.
PIXELS = 80_000_000  # one picture; A3 at 600 dpi is 70 million
VOXELS = 150_000_000  # one 3-D volume or DICOM series; 512 cubed is 134 million
INFLATED_BYTES = 1 * GIB  # whatever is unpacked whole: archives, deflated DICOM, 3-D volumes
STREAMED_BYTES = 10 * GIB  # a 4-D run, which is inflated one frame at a time
FRAMES = 20_000  # of one fMRI run; half an hour at a TR of 0.1 s is 18,000
FRAME_VOXELS = 25_000_000  # MNI space at 0.7 mm is 21 million
MATRIX_BYTES = 64 * MIB  # a table of region signals; that many frames are 56 MiB at full precision
MATRIX_CELLS = 3_000_000
FILES = 2_000  # members of an archive, or parts of a multipart body
WAVEFORM_SAMPLES = 10_000_000  # of all channels; ten minutes of 15 leads at 1 kHz are 9 million

# What the helper process may spend on one PDF page, TIFF, HEIC or compressed DICOM file.
DECODE_SECONDS = 30
DECODE_BYTES = 3 * GIB

# Tables and JSON.
ROWS = 1_000_000  # one request; the command line has no limit
LINES_PER_ROW = 4  # empty lines count too, at this discount
COLUMNS = 1_000
CELL_CHARACTERS = 32_767  # as many as a spreadsheet's cell holds
LINE_CHARACTERS = 256 * 1024
JSON_DEPTH = 16
