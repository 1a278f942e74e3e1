// Package api is the registry of operations, and the [Dispatcher] that runs them for every interface.
//
// [Tools] lists the operations that are offered to models over MCP, and [Operations] the rest, which are for plain HTTP,
// the command and the console. Each [Operation] declares its parameters once; the MCP schemas, the OpenAPI document and
// the command's flags derive from that.
//
// [Dispatcher.Call] restricts the call to the caller's tenant, applies the caller's walls, decodes the arguments, runs the
// operation, and passes its result to Service.FinalizeResponse. A [Client] makes such calls locally or over HTTP, and
// [Invoke], [Pages] and [Preview] are typed helpers over it.
package api
