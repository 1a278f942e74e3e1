package names

import (
	"slices"
	"strings"
)

// nicknameLines has the common English forms of one given name on each line. A model compiled it.
const nicknameLines = `abigail abby gail
	albert al bert bertie
	alexander alex alec sandy sasha xander
	alexandra alex sandra sandy sasha lexi
	alfred al alf alfie fred
	amanda mandy
	andrew andy drew
	ann anne anna annie nan nancy
	anthony antony tony
	barbara barb babs barbie
	benjamin ben benny benji
	bernard bernie barney
	catherine katherine kathryn katharine kathleen cathy kathy kate katie kay kit kitty
	charles charlie chuck chas chaz
	charlotte charlie lottie
	christine christina chris chrissy tina
	christopher chris kit topher
	cynthia cindy
	daniel dan danny
	david dave davy
	deborah debra deb debbie
	donald don donnie
	dorothy dot dottie dolly
	edmund ed eddie ned ted
	edward ed eddie ned ted teddy
	eleanor ellie nell nora
	elizabeth elisabeth liz lizzie beth betty betsy bess eliza libby lisa
	eugene gene
	florence flo flossie
	frances fran fanny frankie
	francis frank fran
	frederick fred freddie fritz
	geoffrey jeffrey geoff jeff
	gerald gerard gerry jerry
	gregory greg
	harold hal harry
	helen nell nellie
	henry hank harry hal
	isabel isabella bella izzy
	jacob jake
	jacqueline jackie
	james jim jimmy jamie
	jennifer jen jenny
	john jack johnny
	jonathan jon jonny
	joseph joe joey
	josephine jo josie
	judith judy
	kenneth ken kenny
	lawrence laurence larry laurie
	leonard len lenny leo
	louis lewis lou
	margaret maggie meg peg peggy madge marge greta daisy
	martha marty mattie
	mary molly polly mae
	matthew matt matty
	michael mike mick mickey mikey
	nathaniel nathan nat nate
	nicholas nick nicky
	oliver ollie
	patricia pat patty trish tricia
	patrick pat paddy
	peter pete
	philip phillip phil pip
	raymond ray
	rebecca becky becca
	richard dick rick ricky rich richie
	robert bob bobby rob robbie bert
	ronald ron ronnie
	samantha sam sammy
	samuel sam sammy
	sarah sara sally sadie
	stephen steven steve
	susan susanna sue susie suzy
	terence terrence terry
	teresa theresa tess tessa terri
	theodore theo ted teddy
	thomas tom tommy
	timothy tim timmy
	victoria vicky tori
	virginia ginny ginger
	walter walt wally
	william bill billy will willie liam
	zachary zach zack`

// nicknameGroups has, for each form of a given name, the indexes of the lines that list it.
var nicknameGroups = readNicknameGroups()

func readNicknameGroups() map[string][]int {
	groups := map[string][]int{}
	for index, line := range strings.Split(nicknameLines, "\n") {
		for name := range strings.FieldsSeq(line) {
			groups[name] = append(groups[name], index)
		}
	}
	return groups
}

// isNicknameOf reports whether t and other are forms of one given name, as Bill and William are.
func (t *term) isNicknameOf(other *term) bool {
	return t.role == distinctive && other.role == distinctive &&
		slices.ContainsFunc(t.nicknameGroups, func(group int) bool { return slices.Contains(other.nicknameGroups, group) })
}
