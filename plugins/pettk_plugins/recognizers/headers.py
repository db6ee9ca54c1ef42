"""What a column's header says that it holds, in the languages that exports most often have."""

import re
import unicodedata
from typing import Literal

from pettk.api import header_words

Owner = Literal["person", "staff", "account", "key", "event", "thing"]
"""What a column's values stand for. A `key` is a bare "id", and an `event` belongs to someone, as an order does."""


def unaccented(text: str) -> str:
    if text.isascii():
        return text.lower()
    letters = unicodedata.normalize("NFKD", text.casefold())
    return unicodedata.normalize("NFC", "".join(letter for letter in letters if not unicodedata.combining(letter)))


def _any(words: str) -> str:
    """A pattern for any of these words, in which _ stands for a space that may be left out."""
    return "(?:" + "|".join(unaccented(words).split()).replace("_", " ?") + ")"


_NUMBER = _any("""id identifier no nr nbr num number key code ref guid uuid hash nummer numero numer identifiant cod
    codigo codice номер код 번호 아이디 番号 コード 编号 編號 号 號 رقم""")
_PEOPLE = _any("""patient person customer client user subject subj participant respondent student pupil member applicant
    borrower donor tenant voter subscriber beneficiary claimant policy_holder card_holder player athlete inmate learner
    kunde versicherte teilnehmer proband benutzer nutzer mitglied klant deelnemer kund asiakas potilas personne
    utilisateur assuré élève étudiant paciente cliente persona pessoa usuario participante alumno aluno estudiante
    paziente utente pacjenta? klienta? pacienta? hasta müşteri pasien pelanggan пациента? клиента? пользовател[ья]
    환자 고객 회원 사용자 학생 患者 顧客 会員 ユーザー 病人 客户 客戶 用户 会员 学生 المريض العميل""")
_STAFF = _any("employee mitarbeiter medewerker employé salarié empleado funcionario pracownika? сотрудника? 사원 社員")
# By themselves, these also head counts and measurements: "resp" may be a rate of breathing.
_LOOSE_PEOPLE = _any("pat pt resp cust usubj bene individual passenger resident guest insured child visitor schüler")
_LOOSE_STAFF = _any("emp staff worker driver personnel personal 직원 従業員 员工")
_ACCOUNTS = _any("account acct card policy konto compte cuenta conta счета 계좌 口座 账户")
_EVENTS = _any("""household hh family case record order invoice receipt booking claim visit encounter admission hadm
    stay episode session transaction loan contract device haushalt foyer ménage hogar fall""")
_OTHERS = _any("doctor physician contact mother father spouse")
_THINGS = _any("""product item sku article stock model brand category type class group genre album artist track playlist
    movie film book title store shop branch office site ward unit room bed cabin ticket seat hospital clinic school
    course company firm supplier vendor department dept team job occupation industry sector diagnosis diag icd drug
    procedure zip postal post_code postcode plz district region county city town state country area tract station
    sensor machine route flight question test doctor physician nurse provider surgeon teacher manager agent rep
    naics sic nace isco soc ticker symbol land stadt ort kreis gemeinde produkt artikel branche filiale pays ville
    commune produit país ciudad municipio provincia producto produto prodotto comune страна город товар 국가 지역 상품
    国家 城市 商品 地域""")
_MEASURES = _any("""year age day doy week month quarter period wave tenure hour hr minute time timestamp date epoch
    created updated duration amount price income revenue population score count salary wage pay paid total cost
    value balance size byte millisecond sale volume weight \\w*wgt height distance rate fee charge spend budget
    profit debt credit tax rent number_of jahr alter monat datum \\w*betrag \\w*preis \\w*gehalt \\w*einkommen
    \\w*umsatz \\w*kosten lohn saldo année mois montant prix salaire revenu solde año edad mes fecha importe monto
    precio ingreso salario sueldo renta idade valor preço renda importo prezzo reddito stipendio bedrag inkomen
    salaris kwota cena gaji harga tutar fiyat gelir сумма цена доход зарплата возраст \\w*금액 \\w*소득
    \\w*가격 연봉 급여 나이 \\w*金額 \\w*価格 年収 給与 年齢 \\w*金额 \\w*价格 \\w*收入 工资 年龄""")
_OWN_NUMBERS = _any("""ssn mrn dni nif nie cpf curp rut bsn pesel aadhaar снилс 주민등록번호 身份证号码? e_mail
    e_mail_address passport passport_(?:no|number) (?:social_security|nhs|insurance|medical_record)_(?:no|number)
    national_id""")
_PERSONAL = _any("""iban uuid guid (?:tele)?phone(?:_no|_number)? mobile(?:_no|_number)? licen[cs]e_(?:no|number)
    (?:first|last|sur|given|family|middle|maiden|full|nick|fore|vor|nach|f|l)_name (?:^|home_|street_|ip_)address
    ^street ^(?:name|nom|nombre|naam|nome|prénom|apellidos?|cognome|nazwisko|фамилия|имя|фио|이름|성명|氏名|姓名)""")


def _numbered(who: str, loose: str | None = None) -> str:
    """A header such as "patient id", "Patientennummer" or "numéro du patient"."""
    either = f"(?:{who}|{loose or who})"
    return rf"(?:^| ){either}(?:s|e?n)? ?{_NUMBER}$|^{_NUMBER}(?: d[aeiou]l?)? ?{who}$|^id ?{either}$"


_OWNERS: dict[Owner, re.Pattern[str]] = {
    "person": re.compile(
        rf"{_numbered(_PEOPLE, _LOOSE_PEOPLE)}|^{_PEOPLE}(?: ?name)?$|^(?:{_PEOPLE} ?)?{_OWN_NUMBERS}$"
    ),
    "staff": re.compile(rf"{_numbered(_STAFF, _LOOSE_STAFF)}|^{_STAFF}(?: ?name)?$"),
    "account": re.compile(rf"(?:{_numbered(_ACCOUNTS)})(?<!code)"),
    "key": re.compile(r"^[pu]?id$"),
    "event": re.compile(rf"{_numbered(_EVENTS)}|^(?:{_EVENTS}|{_ACCOUNTS})$"),
    "thing": re.compile(rf"\b{_THINGS}s?(?:{_NUMBER})?\b"),
}
_WHO = f"(?:{_PEOPLE}|{_LOOSE_PEOPLE}|{_STAFF}|{_LOOSE_STAFF}|{_ACCOUNTS}|{_OTHERS}|record|case|household)"
_IDENTIFYING = re.compile(rf"{_numbered(_WHO)}|(?:^| )(?:{_WHO} ?name|{_OWN_NUMBERS}|{_PERSONAL})$")
_MEASURE = re.compile(rf"\b{_MEASURES}s?\b")
_SEX = re.compile(rf"\b{_any('sex gender geschlecht sexe sexo sesso geslacht płeć пол 성별 性別 性别')}\b")
_AGES = _any("agep? alter edad idade età leeftijd wiek возраст 나이 연령 年齢 年龄 dob yob born 생년월일 生年月日")
_AGE = re.compile(rf"\b{_AGES}\b|birth|geburt|geboorte|naissance|nacimiento|nascimento|nascita")


def _plain(name: str) -> str:
    return unaccented(header_words(name))


def owner(name: str) -> Owner | None:
    plain = _plain(name)
    return next((kind for kind, pattern in _OWNERS.items() if pattern.search(plain)), None)


def is_identifying(name: str) -> bool:
    """Whether it is the header of someone's number, name or address."""
    bare = owner(name) in ("person", "key") and _plain(name) not in ("subject", "member")
    return bare or bool(_IDENTIFYING.search(_plain(name)))


def is_measure(name: str) -> bool:
    """Whether it is the header of an amount, a count or a time."""
    return bool(_MEASURE.search(_plain(name)))


def trait(name: str) -> Literal["sex", "age"] | None:
    """Which of the two it is the header of. A date of birth counts as an age."""
    return "sex" if _SEX.search(_plain(name)) else "age" if _AGE.search(_plain(name)) else None
