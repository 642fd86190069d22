"""Common names, and how each country writes an address."""

from dataclasses import dataclass


@dataclass(frozen=True)
class Country:
    """Word lists are separated by commas. `layout` names the parts that `people` draws."""

    code: str
    share: float
    layout: str
    given: str
    family: str
    streets: str
    cities: str


COUNTRIES = (
    Country(
        "US", 50, "{number} {street}, {city} {five}",
        "James,Mary,Robert,Linda,Michael,Jennifer,William,Elizabeth,David,Susan,Carlos,Aaliyah,"
        "Kevin,Megan,Tyrone,Grace,Minh,Ashley,Daniel,Rosa",
        "Smith,Johnson,Williams,Brown,Garcia,Miller,Davis,Nguyen,Wilson,Anderson,Lee,Thomas,"
        "Jackson,Martinez,Kowalski,Kim,Clark,Walker,Young,Cohen",
        "Maple St,Oak Avenue,Cedar Ln,Main Street,Lakeview Dr,Sunset Blvd,W 5th St,Hillcrest Rd,"
        "Pine Ct,Jefferson Ave,Mill Creek Way,N Prairie Rd",
        "Austin TX,Dayton OH,Fresno CA,Tampa FL,Albany NY,Boise ID,Tacoma WA,Madison WI",
    ),
    Country(
        "GB", 14, "{number} {street}, {city}{digit} {inward}",
        "Oliver,Amelia,Harry,Isla,George,Siobhan,Mohammed,Poppy,Rhys,Charlotte,Callum,Priya",
        "Jones,Taylor,Evans,O'Brien,Patel,Wright,MacLeod,Hughes,Khan,Green,Lloyd-Hall,Wood",
        "High Street,Station Road,Church Lane,Victoria Terrace,Mill Close,Queens Crescent,"
        "The Green,Orchard Way",
        "Leeds LS,Bristol BS,Cardiff CF,London SE,Glasgow G,Norwich NR",
    ),
    Country(
        "DE", 10, "{street} {number}, {five} {city}",
        "Lukas,Anna,Jürgen,Lena,Felix,Sabine,Mehmet,Katrin,Jonas,Ute,Matthias,Sophie",
        "Müller,Schmidt,Schneider,Fischer,Weiß,Becker,Yılmaz,Hoffmann,Schäfer,Koch,Richter,Krause",
        "Hauptstraße,Bahnhofstr.,Lindenweg,Schillerplatz,Am Mühlbach,Gartenstraße,Kirchgasse",
        "Berlin,München,Köln,Leipzig,Bremen,Freiburg",
    ),
    Country(
        "FR", 7, "{number} {street}, {five} {city}",
        "Camille,Léa,Hugo,Chloé,François,Inès,Jean-Luc,Manon,Karim,Élodie,Louis,Margaux",
        "Martin,Bernard,Dubois,Lefèvre,Moreau,Girard,Benali,Roux,Le Gall,Fournier,Mercier,Blanc",
        "rue de la Paix,avenue des Tilleuls,boulevard du Port,rue de l'Église,chemin des Vignes,"
        "place du Marché",
        "Paris,Lyon,Nantes,Lille,Saint-Étienne,Toulouse",
    ),
    Country(
        "BR", 7, "{street}, {number} - {city}, {five}-{three}",
        "João,Maria,Pedro,Ana Clara,Lucas,Fernanda,Thiago,Júlia,Rafael,Beatriz,André,Larissa",
        "Silva,Santos,Oliveira,Souza,Gonçalves,Lima,Pereira,da Costa,Araújo,Ribeiro,Alves,Rocha",
        "Rua das Flores,Avenida Brasil,Rua São José,Travessa da Paz,Av. Atlântica,Rua do Comércio",
        "São Paulo SP,Recife PE,Curitiba PR,Belo Horizonte MG,Salvador BA",
    ),
    Country(
        "IN", 8, "Flat {number}, {street}, {city} {digit}{five}",
        "Aarav,Priya,Rohan,Ananya,Venkatesh,Lakshmi,Imran,Deepika,Harpreet,Sneha,Arjun,Kavya",
        "Sharma,Patel,Reddy,Iyer,Singh,Banerjee,Nair,Khan,Gupta,Deshmukh,Das,Krishnan",
        "MG Road,Gandhi Nagar,Sector 14,2nd Cross Jayanagar,Shanti Colony near Bus Stand,"
        "Temple Street,Lake View Apts",
        "Mumbai,Bengaluru,Chennai,Pune,Hyderabad,Thiruvananthapuram",
    ),
    Country(
        "PL", 4, "ul. {street} {number}, {two}-{three} {city}",
        "Krzysztof,Agnieszka,Paweł,Zofia,Grzegorz,Małgorzata,Jakub,Ewa,Wojciech,Kasia",
        "Nowak,Wójcik,Kowalczyk,Woźniak,Szczepaniak,Krawczyk,Mazur,Zając,Król,Wieczorek",
        "Polna,Szkolna,Brzozowa,Długa,Krótka,Świerkowa",
        "Warszawa,Kraków,Łódź,Szczecin,Bydgoszcz",
    ),
)  # fmt: skip
