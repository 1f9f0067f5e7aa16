"""Patterns for the paths of files and folders, which `spans` protects."""

_HAN = "\u3400-\u9fff"
_EXTENSION = (
    r"\.(?:txt|md|rst|pdf|docx?|xlsx?|pptx?|odt|csv|tsv|jsonl?|ya?ml|toml|ini|cfg|conf|xml|html?"
    "|css|jsx?|tsx?|py|ipynb|rs|cpp|hpp|java|rb|php|sh|bat|ps1|exe|dll|dmg|apk|iso|zip|tar|gz|xz"
    "|log|sql|db|png|jpe?g|gif|svg|webp|mp[34]|wav|srt|bak|tmp|lock|com|org|net|gov|edu"
    "|PDF|TXT|EXE|JPG|PNG)(?![A-Za-z0-9])"
)
_VARIABLE = r"%[A-Za-z_][A-Za-z0-9_()]{0,50}%|\$\{\w{1,50}\}|\$(?:env:)?[A-Za-z_][A-Za-z0-9_]{0,50}"
_NAME = r"[A-Za-z0-9_.*À-ɏͰ-ԯ][A-Za-z0-9_.*À-ɏͰ-ԯ+~@-]{0,80}"
_ANY_NAME = r"[\w.*][\w.*+~@-]{0,80}"
# A name in any script may stand between two separators, and a folder on Windows may hold spaces.
_FOLDER = (
    rf"(?:{_VARIABLE}|<\w{{1,30}}>|\{{\w{{1,30}}\}}|(?:(?![和或到至][A-Z/~.])[\w.*+~@-]){{1,80}}+)"
)
_WINDOWS_FOLDER = rf"{_FOLDER}(?: (?!(?:and|or|to|in|into|from) [^A-Z]){_NAME}| \(x86\)){{0,3}}"
# Chinese runs on with no space, so a last name ends with its extension, or else before such a word.
_AFTER_A_NAME = (
    "[里裡中下内內的和或并並及到是已吧吗了]|上面|目录|目錄|文件夹|路径|然后|之后|即可|查看|就"
)
_LAST = (
    rf"(?:(?=[{_HAN}]|{_NAME}[{_HAN}])(?:(?![的和或])[\w.-]){{1,40}}?{_EXTENSION}|{_VARIABLE}"
    rf"|(?=[{_HAN}]|\d{{1,4}}[年月])(?:下载|新建文件夹|中文|内容|(?!{_AFTER_A_NAME})\w){{1,12}}"
    rf"|(?:[A-Z][a-z]{{1,20}} (?=[A-Z][a-z])){{0,2}}{_NAME}(?: \(x86\))?)"
)
# It starts after such a word, or after a mark.
_BEFORE_A_NAME = r"(?:(?<=[在到于从至是把将“「\s：（])|(?<=打开|查看|编辑|删除|修改|进入|运行))"
_CHINESE_NAME = (
    rf"{_BEFORE_A_NAME}(?:(?![在到于从至是把将的个])[{_HAN}]){{1,8}}[A-Za-z0-9_-]{{0,30}}"
)
_USUAL_FOLDERS = (
    "src|lib|bin|usr|etc|var|tmp|docs|tests|assets|static|dist|templates|node_modules|data|build"
    "|config|conf|img|images|logs|scripts|vendor|examples|locales?|resources|components|utils"
)
# What shows that words with slashes between them are a path.
_CUE_BEFORE = r"(?:(?<=\bfolder )|(?<=\bdirectory )|(?<=\bpath )|(?<=\bcd ))"
_CUE_AFTER = r"(?: (?:folder|directory)\b| ?(?:[里裡中下]|目录|目錄|文件夹|路径))"
# Words with slashes between them are a path, unless they begin like a choice or a unit.
_CHOICES = (
    "s?he|his|her|him|they|it|and|or|yes|no|on|off|true|false|read|write|add|create|cut|copy|start"
    "|in|input|up|left|low|high|small|red|male|day|daily|hour|year|month|name|mm|dd|yy|yyyy|[mk][gm]"
    "|der|die|das|er|sie|ja|und|[a-z]"
)
_NO_COMMAND = r"(?!\\[a-z]{1,30}[{\[])"  # of LaTeX's
_START = r"(?<![A-Za-z0-9_.@/\\-])"

PATHS = [
    # From a drive, a server or a variable, or any name that a backslash follows but `\n` doesn't.
    rf"(?:(?<![A-Za-z0-9])(?:[A-Za-z]:|\\|\.\.?|~|{_VARIABLE})|{_START}{_NAME}(?=\\[^nrt\W]){_NO_COMMAND}"
    rf"|{_CHINESE_NAME}(?=\\[^nrt\W]))(?=\\[\w.*%$<{{])"
    rf"(?:\\{_WINDOWS_FOLDER}(?=\\){_NO_COMMAND}){{0,40}}\\{_LAST}?(?<!\.)",
    rf"(?:(?<![A-Za-z0-9])(?:[A-Za-z]:|~|\.\.?|{_VARIABLE})(?=/[\w.*$])"
    rf"|(?<![A-Za-z0-9/<)\]%])(?!/\d+\b(?!/))(?=/{_NAME})"
    rf"|(?<![^\s在到于从至“「：])(?=/[{_HAN}]{{1,8}}/)"
    rf"|{_CHINESE_NAME}(?=(?:/[{_HAN}]{{1,8}}){{2,9}}{_CUE_AFTER}"
    rf"|/[{_HAN}]{{1,8}} ?(?:目录|文件夹))"
    rf"|{_START}(?=[\w.*+~@-]{{1,81}}+/)(?:(?:{_USUAL_FOLDERS})(?=/)|(?!(?:{_CHOICES})/)"
    rf"(?:(?=[a-z_.]){_NAME}(?=/{_ANY_NAME}/|/(?:[ ,]|\.?$))"
    rf"|(?=[A-Za-z])(?:{_CUE_BEFORE}{_NAME}|{_NAME}(?=(?:/{_NAME}){{1,9}}{_CUE_AFTER})))(?=/))"
    rf"|(?:(?<=\bin )|(?<=\bto )|(?<=\bunder ))[A-Z]{_NAME}(?=/{_NAME}/))"
    rf"(?:/{_FOLDER}(?: (?=[A-Z][a-z]){_NAME})?(?=/)){{0,40}}/{_LAST}?(?<!\.)(?<!\s/[a-z])",
    # A file is known by its extension.
    rf"(?:{_START}{_NAME}|{_CHINESE_NAME})(?:[/\\]{_FOLDER}(?=[/\\])){{0,20}}"
    rf"[/\\][\w.*+~@-]{{0,80}}(?:{_EXTENSION}|(?<=[A-Za-z0-9]{{2}})\.[a-z][a-z0-9]{{1,4}}\b(?<!\.etc))",
    rf"(?<=[“「《])[\w（(][\w （）()-]{{0,60}}{_EXTENSION}(?=[”」》])",
    rf"{_START}(?:{_NAME})?{_EXTENSION}|{_CHINESE_NAME}{_EXTENSION}(?!文件|格式|结尾|后缀|扩展)",
]
