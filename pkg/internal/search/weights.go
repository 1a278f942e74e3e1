package search

// Weights says how much each signal adds to a match's score. docs/benchmarks.md
// shows what recall loses without each of them.
type Weights struct {
	// Words is for BM25, as a share of what a memory with every term would get.
	Words float32
	// Phrases is for words that follow one another as they do in the query.
	Phrases float32
	// Answer is the share that a match gains by having a date or a number, if the query asks when or how many.
	Answer float32
	// Meaning is for the semantic index's similarity.
	Meaning float32
	// Date is for having been recorded in a period that the query names.
	Date float32
	// Subject is for starting with a word of the query that is too common for BM25 to count, such as a name.
	Subject float32
	// Document is for being in a document that the query names.
	Document float32
	// Title is the share of the best score that a match gets for starting with a rare name of the query.
	Title float32
	// Link is the share of a best hit's score that a match gets for starting with a rare name from that hit.
	Link float32
	// Context is for the query's other terms in the memories recorded just before and after.
	Context float32
	// Topic is the share that a match gets of the best match recorded around it.
	Topic float32
	// Exchange is for a turn's place in a conversation: what it answers, what answers it, and how early it comes.
	Exchange float32
	// FirstMention is for bringing up the query's terms, among requests whose replies are not stored.
	FirstMention float32
	// Substance is for length, up to a sentence or two, and for not ending in a question.
	Substance float32
	// Reranker is for the cross-encoder's logit.
	Reranker float32
	// Spelling also searches for the words that are spelt like those of the query.
	Spelling bool
	// Focus leaves such a subject, and the address of such a document, out of what a local model embeds.
	Focus bool
}

// Standard is what recall uses.
var Standard = Weights{
	Words: 6, Phrases: 5, Answer: 0.2, Meaning: 10, Date: 3, Subject: 2, Document: 10, Title: 0.8, Link: 0.9,
	Context: 5, Topic: 0.4, Exchange: 1, FirstMention: 2.5, Substance: 0.25, Reranker: 0.4, Spelling: true, Focus: true,
}
