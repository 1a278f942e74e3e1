package main

import (
	"database/sql"
	"errors"
	"slices"
	"strings"
	"unicode"
)

// stopWords matches the list that peers/prepare.py writes for mem0. Without stop words, FTS5's recall on LoCoMo's turns is 0.06
// lower.
var stopWords = strings.Fields(`a about after all an and any are as at be been before but by can could did do does
	for from had has have he her him his how i if in into is it its me my of on or our s she should so
	than that the their them then there these they this to was we were what when where which who why
	will with would you your`)

// evaluateFTS5 scores the baseline on c: SQLite's full-text index with the Porter stemmer and BM25 ranking, queried with the OR
// of all query words except stopWords.
func evaluateFTS5(c collection) (recallScores, error) {
	result := recallScores{}
	db, err := sql.Open("sqlite", ":memory:")
	if err != nil {
		return result, err
	}
	defer db.Close()
	db.SetMaxOpenConns(1)
	_, err = db.Exec("CREATE VIRTUAL TABLE texts USING fts5(content, tokenize = 'porter unicode61')")
	for i := 0; i < len(c.memories) && err == nil; i++ {
		_, err = db.Exec("INSERT INTO texts(rowid, content) VALUES (?, ?)", i, c.memories[i].Content)
	}
	if err != nil {
		return result, err
	}
	for _, q := range c.questions {
		hits, err := queryFTS5(db, &c, q.Query)
		if err != nil {
			return result, err
		}
		result.addScores(c.dataset, q, hits)
	}
	return result, nil
}

func queryFTS5(db *sql.DB, c *collection, query string) (hits [][]string, err error) {
	words := strings.FieldsFunc(query, func(r rune) bool { return !unicode.In(r, unicode.L, unicode.N, unicode.M) })
	words = slices.DeleteFunc(words, func(word string) bool { return slices.Contains(stopWords, strings.ToLower(word)) })
	rows, err := db.Query("SELECT rowid FROM texts WHERE texts MATCH ? ORDER BY rank LIMIT 20", `"`+strings.Join(words, `" OR "`)+`"`)
	if err != nil {
		return nil, err
	}
	for rows.Next() && err == nil {
		var i int
		err = rows.Scan(&i)
		hits = append(hits, c.memories[i].Tags)
	}
	return hits, errors.Join(err, rows.Err(), rows.Close())
}
