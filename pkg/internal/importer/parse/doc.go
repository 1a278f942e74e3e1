// Package parse converts files of memories into rows for package importer.
//
// Create a [File] with [Options], and pass the result of [File.Rows], [File.DirectoryRows] or [File.MemantoRows] to importer.Import.
// The format is detected from the contents: JSON, JSON Lines, CSV, .xlsx, Markdown, and the exports of Mem0, OpenMemory, Memanto and
// the MCP knowledge-graph server. An error in one row is in Row.Err; an error in the whole file ends the sequence. What a file marks
// as deleted, replaced or commented out never yields a current memory.
//
// Errors name settings as described at importer.FormatOptions.
package parse
