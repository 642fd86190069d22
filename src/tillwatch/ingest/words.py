"""What the words in headers and cells suggest."""

import re
from functools import lru_cache

from tillwatch.spec import identifier


def _set(words: str) -> frozenset[str]:
    return frozenset(words.split())


YES = _set("1 1.0 true t yes y sim si sí ja oui wahr vrai verdadeiro verdadero vero да 是")
NO = _set("0 0.0 false f no n não nao nein non nee falsch faux falso нет 否")

KEY = _set(
    "id ids uuid guid key no nr num number nummer numero code ref reference fingerprint fp hash "
    "token"
)
EVENT = _set(
    "order transaction trans txn tx trx event payment charge click listing record purchase sale "
    "invoice impression item ad post booking pedido transacao transaccion bestellung bestell "
    "commande row psp intent"
)
ACTOR = _set(
    "customer cust user account acct buyer client device seller merchant terminal vendor shop "
    "store publisher bidder session cookie member entity auction affiliate visitor payer payee "
    "recipient sender shopper partner wallet iban imei idfa gaid username login cliente kunde "
    "kunden cpf cnpj vendedor usuario orig dest fingerprint"
)
CATEGORY = _set(
    "app os channel zip zipcode postcode postal plz cep pincode product prod sku state province "
    "region city type category code mcc bin iin browser campaign site source method brand model "
    "version platform agent group segment carrier isp asn language locale currency placement "
    "creative coupon plan domain issuer"
)
STATISTIC = _set(
    "avg average mean median std sd var min max sum count cnt distinct unique percent pct ratio "
    "rate share age days hours minutes seconds since length len score rank per n nb of presence "
    "has is match matches distance lat latitude lon long longitude duration prior previous past"
)
TIME = _set(
    "time timestamp datetime date ts dt created at on when day dia data fecha datum zeit "
    "zeitpunkt zeitstempel placed ordered purchased occurred posted listed clicked utc gmt local"
)
OTHER_DATE = _set(
    "birth dob born birthday signup sign registration registered joined since opened account "
    "customer user member seller first last domain expire expires expiry expiration exp valid"
)
FUTURE_DATE = _set("expire expires expiry expiration exp valid requested departure travel checkin")
# The likeliest first.
AMOUNT = [
    "amount", "amt", "total", "gross", "valor", "betrag", "importe", "monto", "montant",
    "importo", "bedrag", "price", "value", "val", "revenue", "preco", "precio", "preis", "prix",
    "summe", "gesamt", "umsatz", "spend", "cost", "cpc", "payout", "subtotal", "kwota",
    "belopp", "belob", "tutar",
    "金额", "金額", "합계", "сумма",
]  # fmt: skip
AMOUNT_QUALIFIER = EVENT | _set(
    "grand in asking list sales charged basket cart converted local gross total unit cents minor "
    "ttc ht brutto netto"
)
NOT_THE_AMOUNT = STATISTIC | _set(
    "tax taxes vat fee fees discount shipping refund refunded disputed dispute chargeback balance "
    "tip original retail msrp lifetime"
)
QUANTITY = _set("quantity qty quant units menge anzahl quantidade cantidad quantite")
CURRENCY = _set("currency curr ccy moeda moneda divisa wahrung devise valuta")
CARD = _set("card pan cc cartao tarjeta karte carte creditcard")
NAME_OWNER = _set(
    "customer buyer billing shipping bill ship full first last card cardholder holder recipient "
    "account client contact payer to on given family sender cliente kunde kunden "
    "comprador complet completo"
)
NAME = _set(
    "name nome nombre nom naam fullname firstname lastname surname cardholder vorname nachname "
    "prenom apellido sobrenome cognome nazwisko imie имя фамилия фио 氏名 名前 姓名 이름"
)
ADDRESS = _set(
    "address addr street endereco direccion adresse strasse indirizzo rua anschrift adres "
    "lieferadresse rechnungsadresse lieferanschrift rechnungsanschrift адрес 住所 地址 주소"
)
# Words that may follow the one that says what a column holds.
AFTER_THE_HEAD = _set("line metadata joined livraison facturation entrega envio cobranca dostawy")
PHONE = _set("phone telephone tel mobile msisdn telefone telefono telefon celular")
COUNTRY = _set("country pais land pays nation")
TEXT = _set("title description text message subject body descricao descripcion beschreibung titulo")
OUTCOME = _set("status outcome state result situacao estado statut")
OUTCOME_OWNER = _set("order payment financial transaction charge txn tx auth")

FRAUD = _set(
    "fraud fraude fraudulent frauds betrug isfraud chargeback chargebacks cbk cb chargedback "
    "disputed dispute scam shill spam bot fake abuse estorno contracargo"
)
LABEL = _set("label labels target class verdict y truth")
GOOD_NEWS = _set(
    "attributed installed install converted conversion legit legitimate genuine good not non"
)
LABEL_QUALIFIER = EVENT | _set(
    "is was has had flag flagged confirmed ind indicator status reason ground"
)
LATER = (
    FRAUD
    | LABEL
    | _set(
        "refund refunded attributed cancel cancelled canceled cancellation fulfilled fulfillment "
        "fulfilment shipped delivered settled settlement captured returned resolved resolution "
        "reviewed reviewer analyst investigation investigated updated modified closed banned "
        "blocked erstattet erstattung storniert ruckbuchung ruckbuchungsgrund reembolso "
        "reembolsado rembourse remboursement "
        "suspended removed takedown decision decline declined labeled labelled installed converted"
    )
    - _set("class target y bot")
)
REPORTED = FRAUD | _set("label labeled labelled reported known")
REASON = _set("reason grund motivo motif")
EDITABLE = _set("tags tag notes note memo comment comments remark remarks")
EARLIER = _set("prior previous prev past history historic historical before since policy")
AFTER_PAYMENT = _set("cvc cvv avs")

STOPS = {
    "cancelled": "cancelled", "canceled": "cancelled", "refunded": "refunded",
    "declined": "declined", "failed": "failed", "voided": "cancelled",
}  # fmt: skip
STOP_QUALIFIER = _set("is was at on date time order payment utc")


@lru_cache(maxsize=8_192)
def words(header: str) -> tuple[str, ...]:
    """A header's words: "billingZip1" gives billing and zip."""
    header = re.sub(r"(?i)\bn[°º]", "nr ", header)
    spaced = re.sub(r"(?<=[a-z])(?=[A-Z])|(?<=[A-Z])(?=[A-Z][a-z]{2})|[0-9]+", " ", header)
    joined = re.sub(r"(^|_)e_mail", r"\1email", identifier(f"x {spaced}")[2:])
    found: list[str] = []
    for word in (word for word in joined.split("_") if word not in ("", "de", "do", "da", "del")):
        glued = re.fullmatch(r"(.+?)(id|nummer|number|nr|no|date|datum|time|amount|name)", word)
        known = glued and word not in NAME | ACTOR and glued[1] in EVENT | ACTOR | CARD | FRAUD
        found += list(glued.groups()) if glued and known else [word]
    return tuple(found)


def stop_named(header: str) -> str | None:
    """The outcome that a column such as "Cancelled at" or `is_refunded` records."""
    rest = set(words(header)) - STOP_QUALIFIER
    return STOPS.get(rest.pop()) if len(rest) == 1 else None
