package search

import (
	"cmp"
	"context"
	"encoding/binary"
	"slices"

	"github.com/memanto-mcp/memanto-mcp/pkg/internal/indexfile"
	"github.com/memanto-mcp/memanto-mcp/pkg/internal/ledger"
	"github.com/memanto-mcp/memanto-mcp/pkg/internal/memory"
	"github.com/memanto-mcp/memanto-mcp/pkg/internal/memory/view"
)

// The sections of a kept index.
const (
	coverSection = iota
	versionsSection
	sequenceSection
	vocabularySection
	termsSection
)

// SnapshotHeader is the first section of a kept index.
type SnapshotHeader struct {
	Head   ledger.Position
	headAt memory.Instant
	// usable is false if the cover is all that there is: the agent is deleted, or has a memory in quarantine.
	usable, hasErasures bool
}

// Outlasts reports whether rewriting the file on account of a later entry would gain nothing.
func (c SnapshotHeader) Outlasts(e *ledger.Entry) bool {
	return Follows(e) && (c.usable || e.Action != ledger.Review)
}

// Sections encodes the index of a whole view, for OpenSnapshot.
func (x *Index) Sections() [][]byte {
	v := x.View
	usable := v.Exists && !v.HasQuarantinedContent()
	var cover indexfile.Writer
	cover.Uint(v.Head.Seq)
	cover.Text(v.Head.Hash)
	cover.Int(int64(v.HeadAt))
	cover.Flags(usable, v.Erasures > 0)
	if !usable {
		return [][]byte{cover.Data}
	}
	x.catchUp()
	x.Series()
	var vocabulary indexfile.Writer
	vocabulary.Words(slices.Sorted(slices.Values(x.spellings.terms)))
	vocabulary.Words(v.ConflictedMemories())
	versions, sequence := x.encodeVersions()
	return append([][]byte{cover.Data, versions, sequence, vocabulary.Data}, indexfile.TermSections(x.allLists())...)
}

// allLists has the postings of each term, and for each facet the indexes of its versions.
func (x *Index) allLists() map[string][]posting {
	lists := make(map[string][]posting, len(x.terms)+x.View.Len())
	for stem, term := range x.terms {
		lists[stem] = x.postings[term.list]
	}
	for i := range x.View.LoadedCount() {
		post := func(facet string) {
			if list := lists[facet]; len(list) == 0 || list[len(list)-1] != posting(i) {
				lists[facet] = append(list, posting(i))
			}
		}
		if x.View.IsVisible(i) {
			eachFacet(x.View.Version(i), post)
		}
		if x.View.IsLast(i) {
			post(memoryFacet(x.View.Version(i).ID))
		}
	}
	return lists
}

// firstWordings returns what outline.wordings holds.
func firstWordings(v *view.View) map[int]int {
	wordings := map[int]int{}
	for i := range v.LoadedCount() {
		if v.Version(i).Previous >= 0 || v.IsLast(i) {
			continue
		}
		firsts := map[string]int{}
		for _, j := range v.Lineage(i) {
			if first, repeats := firsts[v.Version(j).Content]; repeats {
				wordings[j] = first
			} else {
				firsts[v.Version(j).Content] = j
			}
		}
	}
	return wordings
}

func (x *Index) encodeVersions() (versions, sequence []byte) {
	var w indexfile.Writer
	var marks, names, keys []byte
	w.Uint(uint64(x.View.Len()))
	wordings := firstWordings(x.View)
	before := &view.Version{}
	var document document
	for i := range x.View.LoadedCount() {
		version := x.View.Version(i)
		stub, traits := version.Times(), traitsOf(version.Content)
		first, repeats := wordings[i]
		starts, ends, revises := stub.From != memory.Always, stub.To != memory.Forever, stub.Previous >= 0
		w.Flags(x.openers[i] != 0, starts, ends, revises, traits.asks, traits.endsAsking, repeats, stub.Retraction, stub.Erased,
			x.documents[i] != document, stub.SetsShared, stub.ReplacesFrom != stub.From, stub.RestatesDistance > 0, x.series[i].Key != 0)
		w.Uint(version.Seq - before.Seq)
		w.Int(int64(stub.Recorded - before.Recorded))
		if starts {
			w.Int(int64(stub.From - stub.Recorded))
		}
		if ends {
			w.Int(int64(stub.To - stub.Recorded))
		}
		if revises {
			w.Uint(uint64(i - int(stub.Previous)))
		}
		if stub.ReplacesFrom != stub.From {
			w.Int(int64(stub.ReplacesFrom))
		}
		if stub.RestatesDistance > 0 {
			w.Uint(uint64(stub.RestatesDistance))
		}
		if series := x.series[i]; series.Key != 0 {
			w.Uint(uint64(series.Key))
			w.Int(int64(series.Day))
		}
		if repeats {
			w.Uint(uint64(first))
		}
		if x.documents[i] != document {
			document = x.documents[i]
			w.Uint(uint64(document))
		}
		own, ownNames := x.sequenceOf(i), x.namesOf(i)
		if stub.Erased {
			own, ownNames = nil, nil
		}
		for _, n := range ownNames {
			names = binary.LittleEndian.AppendUint32(names, uint32(n))
		}
		keys = binary.LittleEndian.AppendUint64(keys, x.copyKeys[i])
		for _, m := range own {
			marks = binary.LittleEndian.AppendUint16(marks, uint16(m))
		}
		w.Uint(uint64(version.Present))
		w.Uint(uint64(x.lengths[i]))
		w.Uint(uint64(x.answers[i])<<2 | uint64(x.tongues[i]))
		w.Uint(uint64(len(own)))
		w.Uint(uint64(len(ownNames)))
		before = version
	}
	var all indexfile.Writer
	for _, data := range [][]byte{marks, names, keys} {
		all.Text(string(data))
	}
	return w.Data, all.Data
}

// ReadSnapshotHeader tells how far a kept index goes.
func ReadSnapshotHeader(ctx context.Context, files ledger.BlobStore, file *indexfile.File) (c SnapshotHeader, err error) {
	if err := indexfile.Load(ctx, files, file.Request(coverSection)); err != nil {
		return c, err
	}
	r := file.Read(coverSection)
	c.Head.Seq = r.Uint()
	c.Head.Hash = r.Text()
	c.headAt = memory.Instant(r.Int())
	r.Flags(&c.usable, &c.hasErasures)
	return c, file.Check(r.Err())
}

// OpenSnapshot reads of a kept index what every search needs. Prepare fetches the rest.
func OpenSnapshot(ctx context.Context, files ledger.BlobStore, agent string, file *indexfile.File, c SnapshotHeader) (*Index, error) {
	if !c.usable {
		return nil, ErrNeedsView
	}
	if err := indexfile.Load(ctx, files, file.Request(versionsSection, sequenceSection, vocabularySection, termsSection)); err != nil {
		return nil, err
	}
	versions, sequence, vocabulary := file.Read(versionsSection), file.Read(sequenceSection), file.Read(vocabularySection)
	count := versions.Count()
	room := count + count/16 // for the tail
	x := NewIndex(view.NewSnapshotView(agent, c.Head, c.headAt, room))
	x.terms = map[string]entry{}
	x.spellings = NewVocabulary(vocabulary.Words()).spellings
	for _, memoryID := range vocabulary.Words() {
		x.View.FlagConflicts(memoryID)
	}
	x.grow(count)
	x.series = make([]Series, count, room)
	x.sequence = decoded(sequence.Bytes(), 2, func(b []byte) mark { return mark(binary.LittleEndian.Uint16(b)) })
	x.names = decoded(sequence.Bytes(), 4, func(b []byte) name { return name(binary.LittleEndian.Uint32(b)) })
	x.copyKeys = decoded(sequence.Bytes(), 8, binary.LittleEndian.Uint64)
	if len(x.copyKeys) != count {
		sequence.Fail()
	}
	terms, err := indexfile.OpenTerms(file, termsSection)
	x.outline = &outline{
		file: file, terms: terms, hasErasures: c.hasErasures,
		seqs: make([]uint64, count, room), traits: make([]traits, count, room), present: make([]ledger.FieldSet, count, room),
		wordings: map[int]int{}, lastInTail: map[string]int{}, lists: map[string][]posting{},
	}
	x.decodeVersions(versions)
	for _, section := range []int{versionsSection, sequenceSection, vocabularySection} {
		file.Release(section)
	}
	return x, file.Check(cmp.Or(err, versions.Err(), sequence.Err(), vocabulary.Err()))
}

// decoded reads numbers of one size, and leaves room for those of a tail.
func decoded[T any](data []byte, size int, read func([]byte) T) []T {
	count := len(data) / size
	all := make([]T, count, count+count/16)
	for i := range all {
		all[i] = read(data[size*i:])
	}
	return all
}

func (x *Index) decodeVersions(r *indexfile.Reader) {
	o := x.outline
	var seq, end, nameEnd uint64
	var last document
	var recorded memory.Instant
	for i := range o.seqs {
		stub := view.VersionTimes{From: memory.Always, To: memory.Forever, Previous: -1}
		var opens, starts, ends, revises, repeats, cites, replacesEarlier, isRemainder, isInSeries bool
		r.Flags(&opens, &starts, &ends, &revises, &o.traits[i].asks, &o.traits[i].endsAsking, &repeats, &stub.Retraction, &stub.Erased,
			&cites, &stub.SetsShared, &replacesEarlier, &isRemainder, &isInSeries)
		seq += r.Uint()
		recorded += memory.Instant(r.Int())
		o.seqs[i], stub.Recorded = seq, recorded
		if starts {
			stub.From = recorded + memory.Instant(r.Int())
		}
		if ends {
			stub.To = recorded + memory.Instant(r.Int())
		}
		if revises {
			stub.Previous = int32(i - int(r.Uint()))
		}
		if stub.ReplacesFrom = stub.From; replacesEarlier {
			stub.ReplacesFrom = memory.Instant(r.Int())
		}
		if isRemainder {
			stub.RestatesDistance = int32(r.Uint())
		}
		if isInSeries {
			x.series[i] = Series{Key: uint32(r.Uint()), Day: int32(r.Int())}
		}
		if repeats {
			o.wordings[i] = int(r.Uint())
		}
		if cites {
			last = document(r.Uint())
		}
		x.documents[i] = last
		o.present[i] = ledger.FieldSet(r.Uint())
		x.lengths[i] = uint16(r.Uint())
		kinds, marks, names := r.Uint(), r.Uint(), r.Uint()
		x.answers[i], x.tongues[i] = answers(kinds>>2), min(tongue(kinds&3), foreign)
		follows := !revises || stub.Previous >= 0 && int(stub.Previous) < i && x.View.IsLast(int(stub.Previous))
		if !follows || marks > uint64(len(x.sequence))-end || names > uint64(len(x.names))-nameEnd || opens && marks == 0 {
			r.Fail()
			return
		}
		if opens {
			x.openers[i] = x.sequence[end]
		}
		end, nameEnd = end+marks, nameEnd+names
		x.ends[i], x.nameEnds[i] = uint32(end), uint32(nameEnd)
		x.View.AddVersionTimes(stub)
	}
}
