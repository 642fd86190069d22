"""Currency codes and signs."""

# Units to the US dollar, very roughly. They only size the default fees, and never convert money.
UNITS_PER_DOLLAR = {
    **dict.fromkeys(["USD", "EUR", "GBP", "CHF", "CAD", "AUD", "NZD", "SGD"], 1),
    **dict.fromkeys(["AED", "SAR", "QAR", "ILS", "PLN", "RON", "MYR", "PEN"], 4),
    **dict.fromkeys(["BRL", "CNY", "DKK", "HKD"], 6),
    **dict.fromkeys(["SEK", "NOK", "MAD"], 10),
    **dict.fromkeys(["MXN", "ZAR", "CZK"], 20),
    **dict.fromkeys(["THB", "TWD", "TRY", "UAH", "EGP", "PHP", "UYU"], 40),
    **dict.fromkeys(["INR", "RUB", "BDT", "RSD"], 100),
    **dict.fromkeys(["JPY", "KES", "ISK"], 140),
    **dict.fromkeys(["HUF", "PKR", "LKR", "KZT"], 350),
    **dict.fromkeys(["KRW", "CLP", "ARS", "NGN"], 1_200),
    "COP": 4_000,
    "IDR": 16_000,
    "VND": 25_000,
}
CODE_WORDS = frozenset(code.lower() for code in UNITS_PER_DOLLAR) - {"try"}
# The currencies that each sign stands for, the commonest first.
SIGNS = {
    "$": ("USD", "CAD", "AUD", "NZD", "SGD", "HKD", "MXN", "TWD", "ARS", "CLP", "COP", "UYU"),
    "¥": ("JPY", "CNY"),
    "KR": ("SEK", "NOK", "DKK", "ISK"),
    "RS": ("INR", "PKR", "LKR"),
    **{
        sign: (code,)
        for sign, code in {
            "€": "EUR", "£": "GBP", "₹": "INR", "₩": "KRW", "₽": "RUB", "₺": "TRY", "₪": "ILS",
            "₫": "VND", "₱": "PHP", "฿": "THB", "₦": "NGN", "₴": "UAH", "R$": "BRL", "US$": "USD",
            "C$": "CAD", "CA$": "CAD", "A$": "AUD", "AU$": "AUD", "NZ$": "NZD", "HK$": "HKD",
            "S$": "SGD", "MX$": "MXN", "ZŁ": "PLN", "KČ": "CZK", "FT": "HUF", "LEI": "RON",
            "RP": "IDR", "RM": "MYR", "FR": "CHF", "TL": "TRY", "元": "CNY", "円": "JPY",
        }.items()
    },
}  # fmt: skip


def currency_code(written: str, base: str | None) -> str:
    """A sign that several currencies share means the shop's own, where that is one of them."""
    name = written.upper().rstrip(".")
    codes = SIGNS.get(name, (name,))
    return base if base is not None and base in codes else codes[0]
