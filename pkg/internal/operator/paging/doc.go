// Package paging paginates long operator scans, and implements preview and confirmation for the destructive ones.
//
// A [Page] tracks one call's range of [Position]s, and ends when it reaches an item, byte or time limit. A [Preview] is a
// Page that also hashes the planned actions into a token. The first call returns the token and changes nothing. A second
// call with the token scans the same range, and [Preview.Decide] lets it act only if the hash is unchanged.
package paging
