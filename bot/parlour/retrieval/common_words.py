"""Words that say nothing about what a question is about. A passage that shares only these does not fit it."""

import re

from parlour.storage.search.words import words


def _word_set(text: str) -> frozenset[str]:
    return frozenset(words(text))


COURTESIES = _word_set("""
    hi hello hey thanks thank thx ty ok okay bye cool great nice lol please
    hallo danke bitte hola gracias bonjour salut merci ciao grazie olá obrigado obrigada привет спасибо
    你好 谢谢 こんにちは ありがとう
""")

REFERRING = _word_set("""
    it its that this these those they them their there he him his she her one ones
    about also else instead more other others same so then too
    es das dies dazu davon damit dafür auch eso esto ese esa ello también ça cela ce ceci aussi
    isso isto também questo quello anche dat dit ook это этого этом он она они тоже
""")
"""Words with which a question points back to the exchange before it."""

COMMON = (
    COURTESIES
    | REFERRING
    | _word_set("""
        a an the and or but if as of to in on at by for from with without into onto over under up out off than
        i me my mine we us our you your yours who whom whose what which when where why how whether
        am is are was were be been being do does did done have has had can could shall should will would may might must
        not no yes any some all each every much many very just only still ever really here now again
        s t d ll m re ve don doesn didn isn aren won cannot
        get gets got make makes made take takes go goes give tell know want need like mean means meant say says
        best good way thing things something anything someone anyone explain possible

        der die den dem des ein eine einen einem einer und oder aber wenn als von zu zum zur im am an auf aus bei mit
        nach für über ich du er sie wir ihr mein meine mir mich wer wie wo wann warum welche welcher welches
        ist sind bin habe haben wird werden kann können muss soll gibt nicht kein viel viele

        el la los las un una unos unas y o pero si de del al en con por para sin sobre yo tú él ella mi mis su sus se
        lo le les qué quién cuál cuándo dónde cómo cuánto cuántos está están fue ser hay puedo puede tiene muy

        une des du au aux et ou mais dans sur pour par avec sans je tu il elle nous vous ils mon ma mes qui quoi
        quel quelle quels quand où pourquoi combien est sont être avoir peut puis ne pas l qu c j n

        os um uma da dos na nos em com eu você meu minha qual quais quem quando onde quanto é são foi não posso
        gli di della nel per che chi cosa quale perché sono non
        het een van voor met ik je hoe wat waar wanneer waarom zijn kan niet

        и в во на с со к по о об от до из за для у не ли я ты вы мы мой как что кто где когда почему сколько
        какой какая какие каков был была было есть можно
    """)
)

COMMON_CHARACTERS = re.compile(
    "为什么|什么|怎么样?|如何|多少|多久|哪[里个些]?|可以|请问|你好|谢谢"
    "|[的了是在吗呢吧啊我你他她它这那有和谁\u3041-\u309f]"
)
"""The same for Chinese, and for Japanese, which writes its grammar in hiragana."""
