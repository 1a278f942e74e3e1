// Package brief builds the brief: a size-limited summary of a scope, for the start of a conversation.
//
// [Make] assigns each current memory to one category, such as overdue deadlines or instructions, and each category belongs
// to a section of [BriefResult]. It then divides the character budget among the categories, and counts what does not fit
// in Omitted. It uses no language model.
package brief
