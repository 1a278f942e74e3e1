// Package importer reconciles rows read from a file with an agent's stored memories.
//
// Package parse produces the rows. Pass them to [Import] in an [ImportRequest]. Import validates every row, matches it to a stored
// memory by id or by content, merges the two field by field, and appends the resulting versions. Importing the same file twice
// appends nothing. If a match is ambiguous or may restore erased text, Import returns an error before it stores anything.
//
// An error that a setting can resolve names it as option 'replace'. [FormatOptions] converts such names to the caller's syntax.
package importer
