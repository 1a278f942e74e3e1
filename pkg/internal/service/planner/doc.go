// Package planner selects the agents that a read must load.
//
// [NewSource] returns a [Source] for a selector. A small scope is read in full. For a large one it opens the tenant index
// and calls a [Chooser], such as [ForQuery], to select the agents that can have a hit; [Source.Incomplete] reports any
// that were skipped. [AttachProviders] adds the semantic index and the reranker to a query, and [Source.Reader] gives
// search.Find the selected agents' indexes.
//
// Every decision depends only on agents that the caller may read, so a result reveals nothing about those behind a wall.
package planner
