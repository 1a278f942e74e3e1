package analysis

import "strings"

// irregularForms maps inflections that a suffix stemmer cannot handle to their base forms.
var irregularForms = func() map[string]string {
	bases := map[string]string{}
	for group := range strings.FieldsSeq(`become,became begin,began,begun break,broke,broken bring,brought build,built buy,bought
		catch,caught choose,chose,chosen come,came deal,dealt draw,drew,drawn drink,drank drive,drove,driven eat,ate,eaten
		fall,fell,fallen feel,felt fight,fought find,found fly,flew,flown forget,forgot,forgotten freeze,froze,frozen
		get,got,gotten give,gave,given go,went,gone,goes grow,grew,grown hear,heard hold,held keep,kept know,knew,known
		lead,led learn,learnt leave,left lend,lent lose,lost make,made mean,meant meet,met pay,paid ride,rode,ridden run,ran
		say,said see,saw,seen seek,sought sell,sold send,sent sing,sang,sung sit,sat sleep,slept speak,spoke,spoken
		spend,spent stand,stood steal,stole,stolen swim,swam take,took,taken teach,taught tell,told think,thought
		throw,threw,thrown understand,understood wear,wore,worn win,won withdraw,withdrew,withdrawn write,wrote,written
		child,children man,men woman,women person,people foot,feet tooth,teeth`) {
		forms := strings.Split(group, ",")
		for _, form := range forms[1:] {
			bases[form] = forms[0]
		}
	}
	return bases
}()
