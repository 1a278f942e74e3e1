package analysis

// functionLists contains each language's articles, pronouns, prepositions, auxiliaries and question words. The prefix ! marks a
// negation.
var functionLists = map[Languages]string{
	English: `a about after all also am an and any are as at be because been before being both but by
		can could did do does doing during each for from had has have having he her hers him his how i if in into is it its
		just many me might much my of on or our ours she should so some such than that the their theirs them then there these
		they this those to too us very was we were what when where which while who whom whose why will with would you your yours
		!not !no !never !cannot !neither !nor`,
	German: `aber als am an auch auf aus bei beim bin bis da das dass dem den der deren des dessen die dies diese diesem diesen
		dieser dieses du durch ein eine einem einen einer eines er es für gab gibt habe haben hat hatte hatten ich ihm ihn ihr ihre
		ihren ihrer im in ins ist kann können man mein meine mir mit nach noch ob oder sein seine seinen seiner sich sie sind so
		soll über um und uns unser unsere vom von vor wann war waren warum was welche welchem welchen welcher welches wem wen wenn
		wer werden wessen wie viel viele wieviel wir wird wo wodurch wofür woher wohin womit worden worauf wurde wurden zu zum zur
		weshalb weswegen wieso wobei wonach woran woraus worin worüber worum wovon wozu
		lautet !nicht !kein !keine !keinem !keinen !keiner !nie !niemals`,
	French: `à au aux avec avait avons ce ces cet cette combien comment dans de des dont du elle elles en est et était été être
		il ils je la le les leur leurs lui ma mais mes mon nos notre nous on ont ou par pour pourquoi quand que quel quelle quelles
		quels qui quoi sa se ses son sont sur un une vos votre vous y a !ne !pas !jamais !aucun !aucune`,
	Spanish: `a al como con cuál cuáles cuándo cuánta cuántas cuánto cuántos de del desde dónde durante el ella ellos en entre era
		eran es esa ese esta están estaba este esto fue fueron ha había han hay la las le les lo los me mi muy nos nuestra nuestro
		o para pero por que quién quiénes se ser si sobre son su sus también tiene un una uno y yo
		!no !nunca !ningún !ninguna !jamás !tampoco`,
	Italian: `a agli ai al alla alle che chi come con cosa da dal dalla degli dei del della delle di dove e era gli ha hanno i il in
		la le lo ma nel nella per perché quale quali quando quanti quanto qual questa questo si sono su sua sul sulla suo un una uno
		!non !mai !nessun !nessuna`,
	Portuguese: `a ao aos as com como da das de do dos e ela ele em era essa esse esta este foi foram já mas na nas no nos o onde os
		ou para pela pelo por quais qual quando quanto quantos que quem são se ser seu sua tem um uma !não !nunca !nenhum !nenhuma`,
	Dutch: `aan als bij dan dat de deze die dit door een en er had hebben heeft het hij hoe hoeveel ik in is met naar of om onze ook
		op over te tot uit van voor waar waarom wanneer was wat we welk welke werd wie wij wordt worden ze zij zijn !niet !geen !nooit`,
	Scandinavian: `af at att av de den der det du en er et ett for från fra för han har hon hun hur hva hvad hvem hvilken hvor
		hvordan i jag jeg med när och og om på som til till vad var vem vi vilka vilken är !inte !ikke !ej !ingen !aldrig !aldri`,
	Polish: `a ale był była było co czy dla dlaczego do gdzie i ile jak jaka jaki jakie jest kiedy kto która które który na o od
		oraz po przez są się ten to w we z za ze !nie !nigdy`,
	Czech: `a ale byl byla bylo co do jak jaká jaké jaký je jsou k kde kdo kdy kolik která které který na nebo o od po pro proč
		s se to v ve z za ze !ne !není !nejsou !nikdy`,
	Romanian:  `a al ale care când cât ce cine cu cum de din este fost în la o pe pentru sau se și sunt un unde !nu !niciodată`,
	Finnish:   `että ja jos kanssa kuin kuinka kuka mikä milloin missä miten mitä mutta oli on ovat se tai tämä !ei !eivät`,
	Hungarian: `a az egy és ez hogy hogyan hol is ki melyik mennyi mi mikor milyen vagy van volt !nem !nincs !soha`,
	Turkish: `ama bir bu da daha de gibi hangi hangisi hangisidir için ile ise kaç kaçtır kadar ki kim kimdi kimdir kime kimin mı mu
		nasıl ne neden nedir neler nelerdir nerede nereden nereye neydi neye neyi neyin o olan olarak oldu olduğu şu tarafından
		ve veya !değil !değildir !yok !yoktur !asla`,
	Indonesian: `adalah akan apa atau bagaimana berapa dalam dan dari dengan di ini itu kapan ke mana oleh pada siapa untuk yang
		!tidak !bukan !belum`,
	Vietnamese: `ai bao bị bởi các cái cho có của đã đâu để đến đó được gì khi là mà một nào này nhiêu như những ở ra rằng sao sẽ
		thì trong từ và vào về vì với !không !chưa !chẳng`,
	Russian: `а без бы был была были было быть в во где для до его ее если есть же за зачем и из или им их к как какая каким каких
		какие какого какое какой каком какую каков какова каково каковы кем когда кого кому которая которые который кто куда
		ли мы на над наш о об он она они оно от по под почему при с сколько со так также то у чего чем чему что чтобы эта эти
		это этот я і що це як який яка які де коли хто чи від та є !не !нет !никогда !нельзя !ні`,
	Greek: `αν από αυτά αυτή αυτό αυτός για γιατί είναι είχε έχει έχουν ένα ένας η ήταν θα και κατά με μια να ο οι οποία οποίο ότι
		ποια ποιες ποιο ποιοι ποιον ποιος ποιου ποιους πόσα πόσες πόσο πόσοι πόσους πότε που πως σε στα στη στην στις στο στον
		στους τα τη την της τι τις το τον του τους των ως !δεν !όχι !μην !μη`,
	Arabic: `أن أو أي أين إلى التي الذي الذين بعد بين به بها تلك تم ذلك على عن عند في فيه فيها قد كان كانت كم كيف لماذا له لها ما
		ماذا متى مع من هذا هذه هل هو هي و يتم !لا !لم !لن !ليس !ليست`,
	Hebrew: `או איזה איך איפה אל אם אני את גם הוא היא היה הם זאת זה יש כי כמה למה מה מי מתי על עם של !לא !אין`,
	Hindi: `इस उस एक और कब कहाँ कहां का कि कितना कितनी कितने किया किस किसका किसके किसकी किसने किसे की के कैसे को कौन क्या क्यों
		गई गए गया जाता जो तक था थी थे द्वारा ने पर भी में यह या लिए वह सा सी से है हैं हो हुआ हुई होता !नहीं !मत !न`,
}

// alsoEnglish lists function words that are also English words, names or abbreviations. One of them alone does not identify a
// language.
var alsoEnglish = parseWordSet(`ai al ale als ama apa att au av az bin bis care ce ces chi co com come comment con cu cum da dal dan de del den
	des di die din door dos du durant el em en er era es est et fra ha han hat hay hen hon im ins ira je ke ki kim la las le
	les lo los ma mai man mas met mi mir mon mu na nas ne non nos od ok om op os over pa par para pas pe per po pro ra sa se sea
	ser si son su sur ta te tem ten til till um un uno van var ve vi volt war wo ya yang yo za ze dont ect`)
