// Package operator groups the administrative operations on a tenant: keys and walls (access), legal holds (legalhold),
// erasure and retention (erasure), rollback, and export and restore (backup). Each subpackage's functions take a
// *service.Service, and none is an MCP tool. This package has only their shared tests.
package operator
