package parse

import (
	"archive/zip"
	"bytes"
	"io"
	"io/fs"

	"github.com/memanto-mcp/memanto-mcp/pkg/internal/apierror"
)

// maxArchiveBytes limits the compressed and uncompressed size of a workbook or backup, which is read into memory.
const maxArchiveBytes = 64 << 20

var errLargeArchive = apierror.New(apierror.LimitExceeded, "the workbook or archive exceeds 64 MiB once unpacked. Save the sheet as CSV UTF-8, or unpack it.")

// readArchive reads an .xlsx workbook, or OpenMemory's backup.
func (f *File) readArchive(r io.Reader) error {
	compressed, err := io.ReadAll(io.LimitReader(r, maxArchiveBytes+1))
	if err != nil {
		return err
	}
	if len(compressed) > maxArchiveBytes {
		return errLargeArchive
	}
	archive, err := zip.NewReader(bytes.NewReader(compressed), int64(len(compressed)))
	if err != nil {
		return apierror.Invalid("the workbook or archive is corrupt or incomplete. Save it again.")
	}
	size := uint64(0)
	for _, file := range archive.File {
		size += min(file.UncompressedSize64, maxArchiveBytes+1)
	}
	if size > maxArchiveBytes {
		return errLargeArchive
	}
	if _, err := fs.Stat(archive, "xl/workbook.xml"); err == nil {
		return f.readWorkbook(compressed)
	}
	backup, err := archive.Open("memories.json")
	if err != nil {
		return apierror.Invalid("this archive is neither an .xlsx workbook nor OpenMemory's backup. Save the sheet as .xlsx or CSV UTF-8, or unpack it.")
	}
	defer backup.Close()
	return f.readJSON(backup)
}
